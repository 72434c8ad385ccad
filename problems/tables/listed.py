"""The tables on which the search for interactions was developed."""

from problems.tables import Table

TABLES = [
    Table("ISLR", "Wage", "logwage", ("wage", "region")),
    Table("ISLR", "Auto", "mpg", ("name",)),
    Table("modeldata", "concrete", "compressive_strength"),
    Table("ggplot2", "diamonds", "price"),
    Table("mosaicData", "SaratogaHouses", "price"),
    Table("datasets", "quakes", "depth"),
    Table("Ecdat", "Computers", "price"),
    Table("AER", "CPS1988", "wage"),
    Table("modeldata", "credit_data", "Status", labels=True),
    Table("modeldata", "mlc_churn", "churn", ("state",), labels=True),
    Table("carData", "Wells", "switch", labels=True),
    Table("DAAG", "spam7", "yesno", labels=True),
]
