"""The calcofi study's answers, worked out from the providers' files with pandas and no SQL."""

from functools import cached_property

import numpy as np
import pandas as pd

VISIT = ["cruise", "line", "station"]


class Providers:
    """A method for each question. A cruise is its year and month, since the files spell ships differently."""

    def __init__(self, folder):
        self.folder = folder

    @cached_property
    def bottles(self):
        bottles = pd.read_csv(self.folder / "bottle_1970_2020.csv.gz")
        casts = pd.read_csv(self.folder / "bottle_cast_2000_2020.csv.gz", usecols=["Cst_Cnt", "Cast_ID"])
        names = casts.drop_duplicates("Cst_Cnt").set_index("Cst_Cnt").Cast_ID
        return bottles.assign(cruise=bottles.cast.map((names.str[:2] + names.str[3:7]).astype(int)))

    @cached_property
    def nets(self):
        anchovy, sardine = (pd.read_csv(self.folder / f"{name}_eggs.csv.gz") for name in ("anch", "sard"))
        net = [*VISIT, "ship", "time", "net_type", "tow_number", "net_location", "order_occupied"]
        nets = anchovy.merge(sardine, on=net, suffixes=("_anchovy", "_sardine"), validate="1:1")
        time = pd.to_datetime(nets.time)
        return nets.assign(year=time.dt.year, month=time.dt.month).query("net_type == 'CB'")

    @cached_property
    def scans(self):
        scans = pd.read_csv(self.folder / "zooscan_PRPOOS_all.csv.gz", skiprows=2, index_col=False)
        scans = scans.rename(columns={"Station": "line", "Line": "station"})  # The provider swapped them.
        return scans.assign(
            cruise=scans.Cruise.str[:6].astype(int), year=scans["Station date"].str[:4].astype(int)
        )

    @cached_property
    def carbonate(self):
        return pd.read_csv(self.folder / "carbonate_chem_bottle.csv.gz", skiprows=[1])

    def by_visit(self, variable, depth, where="year >= 2000"):
        return self.bottles.query(f"depth == {depth} and {where}").groupby(VISIT)[variable].mean().dropna()

    def r1(self):
        return self.bottles.query("line == 90 and year == 2006").temperature.max()

    def r2(self):
        return self.bottles.query("line == 86.7 and 1996 <= year <= 1999").cast.nunique()

    def r3(self):
        basin = self.bottles.query("line == 81.8 and station == 46.9")
        return basin.query("depth == 400 and 2005 <= year <= 2014").oxygen.mean()

    def r4(self):
        return self.nets.query("line == 80 and 1996 <= year <= 2001").egg_count_sardine.sum()

    def r5(self):
        return len(self.scans.query("line == 90 and 2011 <= year <= 2016"))

    def i1(self):
        nets = self.nets.query("line in (80, 90) and year == 2005").set_index(VISIT)
        return self.by_visit("temperature", 10)[nets.egg_count_anchovy.idxmax()]

    def i2(self, lost_cruise=0):
        chosen = (
            each.query(f"line in (80, 90) and 2008 <= year <= 2010 and cruise != {lost_cruise}")
            for each in (self.bottles, self.nets, self.scans)
        )
        return len(set.intersection(*(set(each[VISIT].itertuples(index=False)) for each in chosen)))

    def i3(self):
        nets = self.nets.query("line in (80, 90) and 2000 <= year <= 2008")
        nets = nets.join(self.by_visit("temperature", 10), on=VISIT, how="inner")
        return 100 * nets.query("temperature < 13.5").egg_count_sardine.sum() / nets.egg_count_sardine.sum()

    def i4(self):
        nets = self.nets.query("line in (86.7, 93.3) and 2000 <= year <= 2008")
        eggs = nets.groupby(VISIT)[["egg_count_anchovy", "egg_count_sardine"]].sum()
        return self.by_visit("chlorophyll", 10).reindex(eggs.index[eggs.min(axis=1) > 0]).median()

    def i6(self):
        bottles = self.bottles.query("line == 93.3 and depth == 30 and 2003 <= year <= 2005")
        warmest = bottles.groupby("cruise").temperature.mean().idxmax()
        [ship] = self.nets.ship[self.nets.cruise == warmest].unique()
        return ship

    def a1(self, least_count=0):
        nets = self.nets.query("line in (80, 90) and 3 <= month <= 5 and 2000 <= year <= 2006")
        return nets.eggs_10m2_sardine[nets.egg_count_sardine >= least_count].mean()

    def a2(self):
        nets = self.nets.query("line == 93.3 and month <= 4 and 1985 <= year <= 1994")
        return 100 * (nets.egg_count_anchovy > 0).mean()

    def a3(self):
        low = self.bottles.query("line == 90 and 2000 <= year <= 2012 and oxygen < 1.5")
        yearly = low.sort_values("depth").drop_duplicates(VISIT).groupby("year").depth.mean()
        return 10 * np.polyfit(yearly.index, yearly, 1)[0]

    def a4(self):
        def stratification(years):
            top, deep = (
                self.by_visit("temperature", depth, f"line == 83.3 and {years}") for depth in (10, 100)
            )
            return (top - deep).mean()

        return stratification("2014 <= year <= 2015") - stratification("2010 <= year <= 2013")

    def a5(self):
        where = "line == 76.7 and 2010 <= year <= 2017"
        temperature, chlorophyll = (self.by_visit(name, 20, where) for name in ("temperature", "chlorophyll"))
        return temperature.corr(np.log10(chlorophyll[chlorophyll > 0]))

    def u1(self):
        return self.bottles.query("year == 1972").chlorophyll.count()

    def u2(self):
        return len(self.scans.query("line == 76.7"))

    def u3(self):
        return len(self.carbonate.query("Year_UTC == 2004"))
