"""The application: the command line and the connection to Ray."""
