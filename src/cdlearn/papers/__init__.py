"""All that concerns values which papers print. None of those was measured here."""
