"""The pages of packs. They join contracts to the people and channels that are told."""
