"""What the pages of every app share: forms, lists and downloads."""
