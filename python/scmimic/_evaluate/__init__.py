"""How closely synthetic cells resemble real ones."""
