"""What the pages of every app share. It is in this app because all the others may import it."""
