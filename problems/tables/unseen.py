"""Tables picked by their size and columns alone, before any fit to them. Do not tune on them."""

from problems.tables import Table

TABLES = [
    Table("MASS", "Boston", "medv", ("black",)),
    Table("ISLR", "College", "Outstate"),
    Table("ISLR", "Credit", "Balance", ("ID",)),
    Table("AER", "HousePrices", "price"),
    Table("modeldata", "Sacramento", "price", ("city", "zip")),
    Table("carData", "SLID", "wages"),
    Table("Ecdat", "Workinghours", "hours"),
    Table("nycflights13", "weather", "temp", ("year", "dewp", "wind_gust", "time_hour")),
    Table("AER", "HMDA", "deny", labels=True),
    Table("AER", "SwissLabor", "participation", labels=True),
    Table("carData", "TitanicSurvival", "survived", labels=True),
    Table("modeldata", "wa_churn", "churn", labels=True),
]
