"""What all the rest is made of: fields, typed values, IDs, outcomes and warnings."""
