# Serves one file's blocks to a runner. The user's code has the global environment to itself.
#
# A request is nine integers: a step (or 0 for a command), a row, the length of what follows, and
# a seed. A reply is its length, and then list(value, warnings, error, calls, files read).
local(envir = new.env(parent = baseenv()), {
  given <- strsplit(Sys.getenv("TAXOSIM_R"), " ")[[1]]
  link <- socketConnection("127.0.0.1", as.integer(given[1]), FALSE, TRUE, "a+b", timeout = 2e6)
  writeBin(charToRaw(given[2]), link)
  global <- globalenv()
  KIND <- 10407L # L'Ecuyer-CMRG, with R's usual normals and sample()
  steps <- list()
  held <- new.env()
  endings <- new.env()
  kept_attributes <- c("names", "dim", "dimnames", "levels", "row.names", "class")

  # What Python can read: vectors and lists, with few attributes.
  portable <- function(x) {
    kind <- typeof(x)
    if (!kind %in% c("double", "list", "integer", "logical", "character", "raw", "NULL")) {
      return(sprintf("<R %s>", class(x)[1]))
    }
    own <- attributes(x)
    if (is.null(own) && kind != "list" && kind != "character") return(x)
    attributes(x) <- NULL
    if (kind == "list") x <- lapply(x, portable) else if (kind == "character") x <- enc2utf8(x)
    if (length(own)) {
      own <- own[names(own) %in% kept_attributes]
      attributes(x) <- lapply(own, function(each) if (is.list(each)) each else as.vector(each))
    }
    x
  }

  run_text <- function(text, name, where) {
    parts <- parse(text = text, srcfile = name, keep.source = FALSE, encoding = "UTF-8")
    value <- NULL
    for (part in parts) value <- eval(part, where)
    invisible(list(value = value, visible = FALSE))
  }

  # R's readers and writers open files through these two.
  opened <- NULL
  watch_files <- function(private) {
    full <- function(paths) normalizePath(paths, "/", mustWork = FALSE)
    own <- paste0(c(full(c(tempdir(), private, R.home(), .libPaths())), "/dev", "/proc"), "/")
    on_open <- function(name, mode) {
      if (!is.character(name) || name %in% c("", "stdin")) return()
      path <- file.path(full(dirname(name)), basename(name))
      if (any(startsWith(path, own)) || grepl("cache", dirname(path), ignore.case = TRUE)) return()
      if (startsWith(mode, "w")) {
        stop("all workers would write ", name, " at once. Take a name from tempfile()")
      }
      if (!startsWith(mode, "a")) opened <<- union(opened, path)
    }
    for (name in c("file", "gzfile")) {
      told <- bquote(.(on_open)(description, open))
      suppressMessages(trace(name, told, print = FALSE, where = baseenv()))
    }
  }

  commands <- list(
    # The texts are those that the run keeps, whatever has become of the files.
    load = function(name, texts, packages, private) {
      watch_files(private)
      source <- function(file, local = FALSE, ...) {
        where <- if (is.environment(local)) local else if (local) parent.frame() else global
        if (!is.character(file) || is.null(texts[[file]])) {
          stop("there is no file ", format(file), ", or its name does not stand in quotes there")
        }
        run_text(texts[[file]], file, where)
      }
      runSimulation <- function(...) stop("taxosim runs the study: remove runSimulation(...)")
      attach(list(source = source), name = "taxosim", warn.conflicts = FALSE)
      assign("runSimulation", runSimulation, global)
      run_text(texts[[name]], name, global)
      for (package in packages) requireNamespace(package, quietly = TRUE)
      others <- sort(loadedNamespaces())
      versions <- lapply(others, function(each) unname(getNamespaceVersion(each)))
      own <- as.character(getRversion())
      c(list(R = own), structure(versions, names = paste("R package", others))[versions != own])
    },
    need = function(packages) {
      for (package in packages) loadNamespace(package)
    },
    describe = function(name) {
      found <- get0(name, global, mode = "function", inherits = FALSE)
      if (is.null(found)) return(NULL)
      # For each argument: whether it is required, and a default that is a number or text.
      lapply(as.list(formals(found)), function(x) {
        list(identical(x, quote(expr = )), if (is.atomic(x) && length(x) == 1) x)
      })
    },
    # `arguments` names each of the function's, with what it gets: one of `call_block`'s three, or
    # one of the row's values.
    bind = function(step, name, arguments, options, columns, size, generator) {
      argument <- function(x) if (startsWith(x, ".")) as.name(x) else bquote(.values[[.(x)]])
      # The others are left empty, or R would take `n` for `nboot`.
      others <- setdiff(names(formals(get(name, global))), c(names(arguments), "..."))
      empty <- structure(rep(list(quote(expr = )), length(others)), names = others)
      call <- as.call(c(as.name(name), lapply(arguments, argument), empty))
      given <- c(columns, lapply(options, list))
      rows <- if (length(given)) .mapply(list, given, NULL) else list(list())
      rows <- rep_len(rows, size)
      steps[[step]] <<- list(call = call, rows = rows, name = name, generator = generator)
      NULL
    },
    hold = function(key, value) {
      held[[key]] <- value
      NULL
    },
    keep = function(key) {
      held[[key]] <- held$data
      NULL
    },
    export = function(key) {
      # Another process would look up a function's names among its own.
      if (any(rapply(list(held[[key]]), is.function, how = "unlist"))) {
        stop("the data hold a function, so they can go only to functions in the same file")
      }
      serialize(held[[key]], NULL, xdr = FALSE)
    },
    import = function(key, bytes) {
      held[[key]] <- unserialize(bytes)
      NULL
    },
    # Whether each row that was reached is finished, and a matrix of each step's results.
    light = function(rows, plan, seconds) {
      results <- lapply(plan, function(p) matrix(NA_real_, length(p$outputs), length(rows)))
      plan <- lapply(plan, function(p) {
        step <- steps[[p$step]]
        setups <- if (length(p$setups)) mget(p$setups, held)
        seeds <- rbind(KIND, p$seeds, deparse.level = 0)
        own <- list(call = step$call, rows = step$rows[rows], seeds = seeds, setups = setups)
        c(own, p[c("wanted", "outputs")])
      })
      data <- NULL
      done <- logical(length(rows))
      deadline <- proc.time()[[3]] + seconds
      at <- 0L
      more_to_do <- function() at < length(rows) && (!at || proc.time()[[3]] < deadline)
      leave <- function(condition) NULL
      while (more_to_do()) tryCatch(warning = leave, error = leave, repeat {
        at <- at + 1L
        for (place in seq_along(plan)) {
          p <- plan[[place]]
          if (!p$wanted[at]) next
          value <- call_block(p$call, p$rows[[at]], p$seeds[, at], data, p$setups[[at]])
          if (place == 1L) {
            if (is.null(data <- value)) stop("no data")
          } else {
            results[[place]][, at] <- numbers(value, p$outputs)
          }
        }
        done[at] <- TRUE
        if (at == length(rows) || (at %% 8L == 0L && !more_to_do())) break
      })
      c(list(done[seq_len(at)]), results)
    },
    endings = function() {
      found <- as.list(endings)
      rm(list = names(found), envir = endings)
      found
    }
  )

  tidy <- function(names) gsub("\\W+", "_", gsub("^\\W+|\\W+$", "", names))
  # A one-row matrix or a one-way table counts as a named vector, and p.value becomes p_value.
  as_outputs <- function(value) {
    if (is.array(value) && length(value) == rev(dim(value))[1]) {
      value <- structure(as.vector(value), names = rev(dimnames(value))[[1]])
    }
    if (length(names(value)) && !is.environment(value)) names(value) <- tidy(names(value))
    value
  }
  is_number <- function(x) (is.numeric(x) || is.logical(x)) && !is.object(x)
  numbers <- function(value, outputs) {
    if (is.double(value) && identical(attributes(value), list(names = outputs))) return(value)
    places <- match(outputs, names(value <- as_outputs(value)))
    if (is.list(value) && all(lengths(value) == 1L, vapply(value, is_number, NA))) {
      value <- unlist(value, use.names = FALSE)
    }
    if (!is_number(value) || length(value) != length(outputs) || anyNA(places)) stop("unusual")
    value[places]
  }

  # `values` are those of the step's row.
  call_block <- function(call, values, seed, data, setup) {
    global$.Random.seed <- seed
    eval(call, list(.values = values, .data = data, .setup = setup), global)
  }

  warned <- stack <- NULL
  on_warning <- function(condition) {
    level <- getOption("warn")
    if (level >= 0) warned <<- c(warned, conditionMessage(condition))
    if (level < 2) tryInvokeRestart("muffleWarning")
  }
  on_error <- function(condition) {
    calls <- vapply(sys.calls(), function(call) deparse(call, nlines = 1)[1], "")
    first <- max(0, which(startsWith(calls, "eval(call, list(.values") | startsWith(calls, "run_text(")))
    stack <<- substr(calls[seq_along(calls) > first + 1 & seq_along(calls) < length(calls)], 1, 200)
  }
  answer <- function(head, more) {
    value <- withCallingHandlers(
      if (head[1]) {
        step <- steps[[head[1]]]
        values <- c(step$rows[[head[2]]], more$values)
        setup <- if (length(more$setup)) held[[more$setup]]
        value <- call_block(step$call, values, c(KIND, head[4:9]), held$data, setup)
        endings[[step$name]] <- global$.Random.seed
        if (step$generator) held$data <- value else as_outputs(value)
      } else {
        do.call(commands[[more[[1]]]], more[-1], quote = TRUE)
      },
      warning = on_warning, error = on_error
    )
    send(list(portable(value), portable(warned), NULL, NULL))
  }
  send <- function(reply) {
    reply[5] <- list(portable(opened))
    opened <<- NULL
    bytes <- serialize(reply, NULL, xdr = FALSE, version = 2L)
    writeBin(c(writeBin(length(bytes), raw()), bytes), link)
  }
  serve <- function() {
    while (length(head <- readBin(link, "integer", 9L)) == 9L) {
      warned <<- stack <<- NULL
      answer(head, if (head[3]) unserialize(readBin(link, "raw", head[3])))
    }
    quit("no")
  }
  # Setting up a catch for each call would cost more than a light block does.
  repeat {
    tryCatch(serve(), error = function(error) {
      send(portable(list(NULL, warned, paste(conditionMessage(error), collapse = " "), stack)))
    })
  }
})
