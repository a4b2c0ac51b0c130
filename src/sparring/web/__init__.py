"""The web server, and the files of its pages."""
