"""The pages under Privacy."""
