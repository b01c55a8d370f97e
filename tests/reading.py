"""Short ways for tests to read a table, and to encode rows."""

from sweep.columns.dialect import NO_DIALECT
from sweep.columns.table import build_table
from sweep.files.reader import read_raw


def read_table(data, options):
    return build_table(read_raw(data, options), options)


def encoded(encoder, rows, dialect=NO_DIALECT):
    return encoder.encode(encoder.parse(rows, dialect).values)
