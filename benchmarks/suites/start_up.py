"""What a new process pays: the import, and the first call of each feature."""

HEAD = "import facefold as ff; head = ff.datasets.synthetic_head()"
VIEWS = f"""{HEAD}
views = list(ff.datasets.render_pose_set(head, 6, 0, [0, 30], 128))
image, points = views[0][2:]"""
FIRST_CALLS = {
    "sphere": ("ff.sphere.log([1, 0], [0, 1])", "import facefold as ff"),
    "head": ("ff.datasets.synthetic_head()", "import facefold as ff"),
    "normals": ("ff.vertex_normals(head.mean, head.triangles)", HEAD),
    "render": ("ff.render(head.mean, head.triangles, (256, 256))", HEAD),
    "fit": (
        "ff.fit(head, ff.targets.Normals(head.topology.vertex_normals(head.mean + head.modes[3])))",
        HEAD,
    ),
    "scan": ("ff.fit(head, ff.targets.Scan(head.mean + head.modes[3], head.triangles))", HEAD),
    "warp": ("ff.warp(image, points, points + 1, (128, 128))", VIEWS),
    "turn": ("ff.turn(image, points, to=[30])", VIEWS),
    "pose": ("poses.synthesize(image, points, 0, to=[30])", f"{VIEWS}; poses = ff.PoseModel.train(views)"),
}


def timeraw_import_facefold():
    return "import facefold"


def timeraw_import_numpy_for_scale():
    return "import numpy"


class FirstCall:
    params = (tuple(FIRST_CALLS),)
    param_names = ("feature",)

    def timeraw_first_call(self, feature):
        return FIRST_CALLS[feature]
