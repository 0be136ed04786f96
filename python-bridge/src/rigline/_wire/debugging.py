"""How a worker that has stopped at a breakpoint talks to the client of a private server.

It connects to a Unix socket and sends text to show. Whenever it sends `READS_A_LINE`, the client
answers with a line that the user typed.
"""

SOCKET_VARIABLE = "RIGLINE_DEBUGGER_SOCKET"
READS_A_LINE = "\0"
