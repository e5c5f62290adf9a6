"""The pages for actions, proposals and reviews, and their forms."""
