"""The one interface of recognisers, the kinds that farfield has, and their folders."""
