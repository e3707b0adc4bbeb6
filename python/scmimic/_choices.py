"""The values that options take. Nothing heavy is imported, since the command line lists them in its help."""

from typing import Literal

Method = Literal["factor", "scdesign2", "scdesign"]
Family = Literal["auto", "poisson", "zip", "nb", "zinb"]
Scheme = Literal["random_all", "quantile_all", "random_per_gene", "quantile_same", "quantile_per_gene"]
Compression = Literal["gzip", "zstd"]
Axis = Literal["rows", "columns"]
