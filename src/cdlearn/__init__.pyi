# The table of public names. Saved models refer to the methods by these, so never remove one.
from cdlearn import datasets as datasets
from cdlearn import methods as methods
from cdlearn import metrics as metrics
from cdlearn.comparison.comparing import ComparisonReport as ComparisonReport
from cdlearn.comparison.comparing import compare as compare
from cdlearn.errors import BackgroundWarning as BackgroundWarning
from cdlearn.errors import InputError as InputError
from cdlearn.methods.abilities import Abilities as Abilities
from cdlearn.methods.anchored.anchored_cdl import AnchoredCDL as AnchoredCDL
from cdlearn.methods.anchored.finetuned import FineTuned as FineTuned
from cdlearn.methods.anchored.suggestion import suggest_anchors as suggest_anchors
from cdlearn.methods.base import DistributionEstimator as DistributionEstimator
from cdlearn.methods.gp.gaussian_process import GaussianProcessLDL as GaussianProcessLDL
from cdlearn.methods.linear.dldl import DLDL as DLDL
from cdlearn.methods.linear.lclr import LDLLCLR as LDLLCLR
from cdlearn.methods.linear.ldl_dpa import LDLDPA as LDLDPA
from cdlearn.methods.linear.ldl_ldm import LDLLDM as LDLLDM
from cdlearn.methods.linear.ldl_lrr import LDLLRR as LDLLRR
from cdlearn.methods.linear.ldllc import LDLLC as LDLLC
from cdlearn.methods.linear.sa_bfgs import SABFGS as SABFGS
from cdlearn.methods.linear.sa_iis import SAIIS as SAIIS
from cdlearn.methods.neighbours.aa_knn import AAKNN as AAKNN
from cdlearn.methods.neural.cdl_ld import CDLLD as CDLLD
from cdlearn.methods.neural.delta_ldl import DeltaLDL as DeltaLDL
from cdlearn.methods.neural.ldl_dvs import LDLDVS as LDLDVS
from cdlearn.methods.neural.network import Network as Network
from cdlearn.methods.stack import StackedLDL as StackedLDL
from cdlearn.methods.trees.extra_trees import ExtraTreesLDL as ExtraTreesLDL
from cdlearn.methods.trees.ldlf import LDLF as LDLF
from cdlearn.model.fitted import Model as Model
from cdlearn.model.fitting import fit as fit
from cdlearn.model.rating_regressor import RatingRegressor as RatingRegressor
from cdlearn.model.storage import load_model as load_model
from cdlearn.model.storage import save_model as save_model
from cdlearn.selection.items_to_rate import suggest as suggest

__version__: str
