from . import tables as tables
from .errors import InputError as InputError
from .errors import Stopped as Stopped
from .errors import TaxosimError as TaxosimError
from .reference_standard.api import reference as reference
from .reference_standard.result import ReferenceResult as ReferenceResult
from .reference_standard.subgroups import ReferenceSubgroups as ReferenceSubgroups
from .simulation.changes.merging import merge as merge
from .simulation.export import export as export
from .simulation.inspection.graph import graph as graph
from .simulation.report.page import report as report
from .simulation.running import resume as resume
from .simulation.running import run as run
from .simulation.runs import Run as Run
from .simulation.runs import open as open
from .simulation.store.reader import unstack as unstack
from .simulation.study import Study as Study
from .simulation.study import load_study as load_study
from .simulation.usercode.declaration import block as block
from .simulation.variables import Output as Output
from .taxometrics.analysis.api import analyze as analyze
from .taxometrics.analysis.artificial import generate as generate
from .taxometrics.analysis.planning import power as power
from .taxometrics.analysis.result import AnalysisResult as AnalysisResult
from .taxometrics.analysis.result import Subgroups as Subgroups
from .taxometrics.published.comparison import compare as compare

__version__: str
