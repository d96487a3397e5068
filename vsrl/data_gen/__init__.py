"""Questions about planted instances, about real footage or from the user, and demonstrations of them."""

import sys

from vsrl.data_gen.generate import generate
from vsrl.data_gen.options import GenerateOptions
from vsrl.data_gen.planted import families, scene

# The manual of release 0.1 imports these two from here.
sys.modules.update({"vsrl.data_gen.families": families, "vsrl.data_gen.scene": scene})
