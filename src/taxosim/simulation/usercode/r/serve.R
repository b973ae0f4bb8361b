# Serves one file's blocks to a runner. The user's code has the global environment to itself.
#
# A request is nine integers: a step (or 0 for a command), a row, the length of what follows, and
# a seed. A reply is its length, and then list(value, warnings, error, calls), serialised.
local(envir = new.env(parent = baseenv()), {
  given <- strsplit(Sys.getenv("TAXOSIM_R"), " ")[[1]]
  link <- socketConnection("127.0.0.1", as.integer(given[1]), FALSE, TRUE, "a+b", timeout = 2e6)
  writeBin(charToRaw(given[2]), link)
  global <- globalenv()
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

  commands <- list(
    # The texts are those that the run keeps, whatever has become of the files.
    load = function(name, texts, packages) {
      source <- function(file, local = FALSE, ...) {
        where <- if (is.environment(local)) local else if (local) parent.frame() else global
        if (!is.character(file) || is.null(texts[[file]])) {
          stop("taxosim must keep each sourced file, so name it in quotes: source(\"helpers.R\")")
        }
        run_text(texts[[file]], file, where)
      }
      runSimulation <- function(...) stop("taxosim runs the study: remove runSimulation(...)")
      attach(list(source = source), name = "taxosim", warn.conflicts = FALSE)
      assign("runSimulation", runSimulation, global)
      run_text(texts[[name]], name, global)
      for (package in packages) loadNamespace(package)
      others <- sort(loadedNamespaces())
      versions <- lapply(others, function(each) unname(getNamespaceVersion(each)))
      own <- as.character(getRversion())
      c(list(R = own), structure(versions, names = paste("R package", others))[versions != own])
    },
    describe = function(name) {
      found <- get0(name, global, mode = "function", inherits = FALSE)
      if (is.null(found)) return(NULL)
      # For each argument: whether it is required, and a default that is a number or text.
      lapply(as.list(formals(found)), function(x) {
        list(identical(x, quote(expr = )), if (is.atomic(x) && length(x) == 1) x)
      })
    },
    # `arguments` names each of the function's, with the variable that it gets.
    bind = function(step, name, arguments, options, columns, conditions, generator) {
      call <- as.call(c(as.name(name), lapply(arguments, as.name)))
      steps[[step]] <<- list(
        call = call, options = options, columns = columns, conditions = conditions,
        generator = generator, name = name
      )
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
    export = function(key) serialize(held[[key]], NULL, xdr = FALSE),
    import = function(key, bytes) {
      held[[key]] <- unserialize(bytes)
      NULL
    },
    # Whether each row that was reached is finished, and a matrix of each step's results.
    light = function(rows, plan, seconds) {
      results <- lapply(plan, function(p) matrix(NA_real_, length(p$outputs), length(rows)))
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
          value <- call_block(steps[[p$step]], rows[at], p$seeds[, at], NULL, p$setups[at])
          if (place == 1L) {
            if (is.null(value)) stop("no data")
          } else {
            results[[place]][, at] <- numbers(value, p$outputs)
          }
        }
        done[at] <- TRUE
        if (!more_to_do()) break
      })
      c(list(done[seq_len(at)]), results)
    },
    endings = function() {
      found <- as.list(endings)
      rm(list = names(found), envir = endings)
      found
    }
  )

  numbers <- function(value, outputs) {
    is_number <- function(x) (is.numeric(x) || is.logical(x)) && !is.object(x)
    places <- match(outputs, names(value))
    if (is.list(value) && all(lengths(value) == 1L, vapply(value, is_number, NA))) {
      value <- unlist(value, use.names = FALSE)
    }
    if (!is_number(value) || length(value) != length(outputs) || anyNA(places)) stop("unusual")
    value[places]
  }

  call_block <- function(step, row, seed, late, setup) {
    values <- c(list(), step$options, late)
    for (name in names(step$columns)) values[[name]] <- step$columns[[name]][[row]]
    if (step$conditions) values <- list(.condition = values)
    values <- c(values, list(.data = held$data, .setup = if (length(setup)) held[[setup]]))
    global$.Random.seed <- c(10407L, seed) # L'Ecuyer-CMRG, with R's usual normals and sample()
    value <- eval(step$call, values, global)
    endings[[step$name]] <- global$.Random.seed
    if (step$generator) held$data <- value
    value
  }

  warned <- stack <- NULL
  on_warning <- function(condition) {
    level <- getOption("warn")
    if (level >= 0) warned <<- c(warned, conditionMessage(condition))
    if (level < 2) tryInvokeRestart("muffleWarning")
  }
  on_error <- function(condition) {
    calls <- vapply(sys.calls(), function(call) deparse(call, nlines = 1)[1], "")
    first <- max(0, which(startsWith(calls, "eval(step$call") | startsWith(calls, "run_text(")))
    stack <<- substr(calls[seq_along(calls) > first + 1 & seq_along(calls) < length(calls)], 1, 200)
  }
  answer <- function(head, more) {
    value <- withCallingHandlers(
      if (head[1]) {
        call_block(steps[[head[1]]], head[2], head[4:9], more$values, more$setup)
      } else {
        do.call(commands[[more[[1]]]], more[-1], quote = TRUE)
      },
      warning = on_warning, error = on_error
    )
    send(list(portable(value), portable(warned), NULL, NULL))
  }
  send <- function(reply) {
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
