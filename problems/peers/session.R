# Serves requests from r.py, one a line, with tab-separated fields: the action, a folder that
# holds the inputs and takes the outputs, the number of columns of x, and the model's call.
# A fit answers with its seconds, followed by the call's value if that is a vector of numbers.

doubles <- function(path) readBin(path, "double", file.size(path) / 8)

serve <- function(action, folder, d, call) {
  library(sub("::.*", "", call), character.only = TRUE)
  file <- function(name) file.path(folder, name)
  data <- as.data.frame(matrix(doubles(file("x")), ncol = as.integer(d), byrow = TRUE))
  if (action == "fit") {
    # The call runs in the global environment, which a saved formula does not drag along.
    assign("rows", cbind(data, y = doubles(file("y"))), envir = globalenv())
    start <- Sys.time()
    model <- eval(str2lang(call), globalenv())
    answer <- as.numeric(Sys.time() - start, units = "secs")
    if (is.numeric(model)) answer <- c(answer, model)
    saveRDS(model, file("model"), compress = FALSE)
  } else if (action == "errors") {
    answer <- as.numeric(predict(readRDS(file("model")), data, se.fit = TRUE)$se.fit)
  } else {
    answer <- as.numeric(predict(readRDS(file("model")), data, type = "response"))
  }
  writeBin(answer, file("answer"))
  "ok"
}

requests <- file("stdin", "r")
while (length(line <- readLines(requests, n = 1))) {
  invisible(capture.output(
    reply <- tryCatch(
      suppressPackageStartupMessages(do.call(serve, as.list(strsplit(line, "\t")[[1]]))),
      error = function(e) gsub("\n", " ", conditionMessage(e))
    )
  ))
  cat(reply, "\n", sep = "")
  flush(stdout())
}
