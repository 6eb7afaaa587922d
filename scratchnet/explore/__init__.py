"""`scratchnet explore`: steering a trained CWNL by hand."""
