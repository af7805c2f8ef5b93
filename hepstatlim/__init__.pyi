from . import plot as plot
from .api.fitting import fit as fit
from .api.limits import upper_limit as upper_limit
from .api.loading import load as load
from .api.saving import load_scan as load_scan
from .api.saving import save_scan as save_scan
from .api.scanning import scan as scan
from .api.testing import hypotest as hypotest
from .api.testing import significance as significance
from .limit.theory import Theory as Theory
from .model.binned import Model as Model
from .model.counting import Counting as Counting
from .model.errors import FitError as FitError
from .model.errors import InputError as InputError
from .model.errors import StatisticsWarning as StatisticsWarning
from .model.measured import Measured as Measured
from .studies.propagation import propagate as propagate

__version__: str
