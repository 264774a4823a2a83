from common import Result


def harmonize(ctx):
    table = ctx.payload(1).rename(columns={"transect": "site"})
    table["duration_min"] = table.pop("hours") * 60
    return Result(table.melt(["date", "site", "duration_min"], var_name="species", value_name="count"))
