"""Scenes of one talker in a diffuse field, made on the fly, and the training of localisers on them."""
