"""What others send: each API's JSON (`wire`), each client's forms (`clients`) and `transcripts`."""
