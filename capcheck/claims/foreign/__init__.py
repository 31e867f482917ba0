"""The things that captions name in other languages, as English concepts, and their cuts."""
