"""How the service reports on itself: vitals, HTTP probes, the log and systemd."""
