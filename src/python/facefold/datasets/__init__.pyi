from .ict import ict_facekit as ict_facekit
from .pose_set import render_pose_set as render_pose_set
from .pose_set import write_pose_set as write_pose_set
from .synthetic import synthetic_head as synthetic_head
