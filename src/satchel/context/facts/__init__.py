"""What is true of a whole history: its turns, files, commands and to-do list."""
