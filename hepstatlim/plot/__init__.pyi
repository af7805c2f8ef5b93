from .limits import error_components as error_components
from .limits import expected_band as expected_band
from .limits import limit_curve as limit_curve
from .style import STYLE as STYLE
