import subprocess


def copy_of_store(store, place):
    """In another process: this one would lose its locks on the database, if it has that open."""
    place.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cp", "-a", store, place], check=True)
    return place
