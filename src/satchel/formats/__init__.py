"""What others send: each provider API's JSON (`wire`) and each client's forms (`clients`)."""
