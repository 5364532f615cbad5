"""What every step shares: errors, settings, threads and array containers."""
