package geo

import (
	"math"
	"strconv"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// chargeNumbers pays for parsing those of the arguments that may be numbers.
func chargeNumbers(c *engine.Call, args [][]byte) {
	for _, arg := range args {
		if len(arg) > 0 && arg[0] <= '9' {
			c.Meter().Charge(meter.ParseFloat(arg))
		}
	}
}

// parsePoint reads a longitude and a latitude.
func parsePoint(args [][]byte) (p point, err error) {
	p.lon, err = resp.Float(args[0])
	if err != nil {
		return p, err
	}
	p.lat, err = resp.Float(args[1])
	if err != nil {
		return p, err
	}
	if math.Abs(p.lon) > maxLongitude || math.Abs(p.lat) > maxLatitude {
		return p, resp.Errorf("ERR invalid longitude,latitude pair %s,%s", sixPlaces(p.lon), sixPlaces(p.lat))
	}
	return p, nil
}

func sixPlaces(f float64) []byte {
	if math.IsInf(f, 0) {
		return resp.AppendFloat(nil, f)
	}
	return strconv.AppendFloat(nil, f, 'f', 6, 64)
}

// parseUnit returns the unit's length in metres.
func parseUnit(arg []byte) (float64, error) {
	switch {
	case resp.Is(arg, "m"):
		return 1, nil
	case resp.Is(arg, "km"):
		return 1000, nil
	case resp.Is(arg, "ft"):
		return 0.3048, nil
	case resp.Is(arg, "mi"):
		return 1609.34, nil
	}
	return 0, resp.Error("ERR unsupported unit provided. please use M, KM, FT, MI")
}

// parseCircle reads a radius and a unit.
func (s *shape) parseCircle(args [][]byte) (err error) {
	radius, ok := resp.ParseFloat(args[0])
	if !ok {
		return resp.Error("ERR need numeric radius")
	}
	if radius < 0 {
		return resp.Error("ERR radius cannot be negative")
	}
	s.halfWidth, s.halfHeight = radius, radius
	s.unit, err = parseUnit(args[1])
	return err
}

// parseBox reads a width, a height and a unit.
func (s *shape) parseBox(args [][]byte) (err error) {
	width, ok := resp.ParseFloat(args[0])
	if !ok {
		return resp.Error("ERR need numeric width")
	}
	height, ok := resp.ParseFloat(args[1])
	if !ok {
		return resp.Error("ERR need numeric height")
	}
	if width < 0 || height < 0 {
		return resp.Error("ERR height or width cannot be negative")
	}
	s.box, s.halfWidth, s.halfHeight = true, width/2, height/2
	s.unit, err = parseUnit(args[2])
	return err
}

func replyPoint(out *resp.Writer, p point) {
	out.Array(2)
	out.Double(p.lon)
	out.Double(p.lat)
}

// replyDistance writes a string with four decimal places, in RESP3 too.
func replyDistance(out *resp.Writer, d float64) {
	out.Meter.Charge(4 * meter.Float)
	var scratch [32]byte
	out.Bulk(strconv.AppendFloat(scratch[:0], math.RoundToEven(d*1e4)/1e4, 'f', 4, 64))
}
