"""The stages behind `Sifter`: group duplicates, screen by boosting, test, and bound the errors."""
