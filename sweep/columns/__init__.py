"""From cells to arrays. Each kind of column has one file: `number`, `date`, `category`, `text`.

Exports and MLflow models carry a copy of this package, so it uses relative imports only.
"""
