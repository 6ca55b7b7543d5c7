"""The live service: stream in, decisions out, health to poll."""
