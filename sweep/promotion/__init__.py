"""Makes a sweep's winner the champion, if it passes the gate, and undoes that."""
