from ._answer import Answer as Answer
from ._de.pilot import pilot_differences as pilot_differences
from ._de.power import de_power as de_power
from ._de.tests import de_test as de_test
from ._run import run as run
from ._study import Study as Study
from ._study import StudyWarning as StudyWarning
