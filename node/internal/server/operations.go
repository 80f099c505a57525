package server

func operationCommands() []local { return nil }
