from ._core import __version__ as __version__
from ._fit import fit as fit
from ._model import Model as Model
from ._model import load as load
from ._zeros import mask as mask
from ._zeros import zero_sources as zero_sources
