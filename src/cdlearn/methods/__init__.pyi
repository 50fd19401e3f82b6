from cdlearn.methods import enhancement as enhancement
from cdlearn.methods import mlp as mlp
from cdlearn.methods import pyldl as pyldl
from cdlearn.methods import references as references
