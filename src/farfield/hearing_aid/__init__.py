"""The localisation study of Anemüller and Schoof, with a better network and SRP-PHAT in the same test."""
