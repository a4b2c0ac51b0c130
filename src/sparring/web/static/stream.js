// A stream of JSON from the server, which connects again after a break.

const RETRY_MS = 1000;

/** Calls onEvent(value) and onConnection(isConnected) until the function that it returns is called. */
export function listen(path, onEvent, onConnection) {
  let [socket, retry] = [null, null];

  function connect() {
    socket = new WebSocket(location.origin.replace("http", "ws") + path);
    socket.onopen = () => onConnection(true);
    socket.onmessage = ({ data }) => onEvent(JSON.parse(data));
    socket.onclose = () => {
      onConnection(false);
      retry = setTimeout(connect, RETRY_MS);
    };
  }

  connect();
  return () => {
    clearTimeout(retry);
    socket.onclose = socket.onmessage = null;
    socket.close();
  };
}
