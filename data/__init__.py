"""Ships manifest.lock in the wheel."""
