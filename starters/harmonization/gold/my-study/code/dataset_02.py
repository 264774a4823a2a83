import pandas as pd
from common import Result


def harmonize(ctx):
    table = ctx.payload(2).rename(columns={"garden": "site", "birds": "count"})
    table["date"] = pd.to_datetime(table.pop("seen_on"), format="%d/%m/%Y")
    return Result(table)
