"""From a file to a table: finding it, deciding what each column means, and splitting its rows."""
