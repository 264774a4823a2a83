from common import Result


def harmonize(ctx):
    names = {"Day": "date", "Point": "site", "Bird": "species", "N": "count", "Minutes": "duration_min"}
    return Result(ctx.payload(0).rename(columns=names))
