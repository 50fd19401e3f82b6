# The table of public names. Saved models refer to the methods by these, so never remove one.
from cdlearn import datasets as datasets
from cdlearn import metrics as metrics
from cdlearn.errors import BackgroundWarning as BackgroundWarning
from cdlearn.errors import InputError as InputError
from cdlearn.methods.aa_knn import AAKNN as AAKNN
from cdlearn.methods.anchored import AnchoredCDL as AnchoredCDL
from cdlearn.methods.cdl_ld import CDLLD as CDLLD
from cdlearn.methods.dldl import DLDL as DLDL
from cdlearn.methods.extra_trees import ExtraTreesLDL as ExtraTreesLDL
from cdlearn.methods.finetuned import FineTuned as FineTuned
from cdlearn.methods.gp import GaussianProcessLDL as GaussianProcessLDL
from cdlearn.methods.lclr import LDLLCLR as LDLLCLR
from cdlearn.methods.ldl_ldm import LDLLDM as LDLLDM
from cdlearn.methods.ldl_lrr import LDLLRR as LDLLRR
from cdlearn.methods.ldlf import LDLF as LDLF
from cdlearn.methods.ldllc import LDLLC as LDLLC
from cdlearn.methods.network import Network as Network
from cdlearn.methods.sa_bfgs import SABFGS as SABFGS
from cdlearn.methods.sa_iis import SAIIS as SAIIS
from cdlearn.methods.suggestion import suggest_anchors as suggest_anchors
from cdlearn.storage import load_model as load_model
from cdlearn.storage import save_model as save_model

__version__: str
