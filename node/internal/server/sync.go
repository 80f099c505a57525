package server

func syncCommands() []local { return nil }
