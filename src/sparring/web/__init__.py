"""The web server, and the files of its pages. Only `tokens` can be imported without loading aiohttp."""
