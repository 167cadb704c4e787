# Decode with the model as it is.
method: none
