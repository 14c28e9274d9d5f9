from .ict import ict_facekit as ict_facekit
from .synthetic import synthetic_head as synthetic_head
