// The server has put the token in a cookie, so it is removed from the address bar.

if (new URLSearchParams(location.search).has("token")) history.replaceState(null, "", location.pathname + location.hash);
