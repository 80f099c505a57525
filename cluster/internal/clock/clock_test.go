package clock

import (
	"testing"
	"time"
)

const (
	second = int64(1e6)
	hour   = 3600 * second
)

func fake(wall int64) (*Clock, *time.Duration) {
	elapsed := new(time.Duration)
	return New(wall, func() time.Duration { return *elapsed }), elapsed
}

func expect(t *testing.T, c *Clock, want int64) {
	t.Helper()
	if got := c.Now(); got != want {
		t.Errorf("the time is %d, want %d", got, want)
	}
}

func TestStepsForwardAndRunsSlowToGoBack(t *testing.T) {
	c, elapsed := fake(hour)
	c.Correct(0)
	c.Correct(5 * second)
	expect(t, c, hour+5*second)
	c.Correct(-2 * second)
	expect(t, c, hour+5*second)
	*elapsed += 10 * time.Second
	expect(t, c, hour+14*second)
	*elapsed += 90 * time.Second
	expect(t, c, hour+103*second)
}

func TestFirstSettingGoesBackButNotPastLogTime(t *testing.T) {
	c, _ := fake(5 * hour)
	c.AtLeast(2 * hour)
	if c.Read().Set {
		t.Error("an old stamp set the clock")
	}
	c.Correct(-4 * hour)
	expect(t, c, 2*hour)
	c.AtLeast(3 * hour)
	expect(t, c, 3*hour)
}

func TestFollowerRunsSlowWithItsLeader(t *testing.T) {
	c, elapsed := fake(9 * hour)
	c.Follow(Reading{Now: hour, Ahead: second})
	expect(t, c, hour)
	*elapsed += 20 * time.Second
	expect(t, c, hour+19*second)
	c.Follow(Reading{Now: hour})
	expect(t, c, hour+19*second)
}

func TestLateReadingsDoNotSlowAFollower(t *testing.T) {
	c, elapsed := fake(0)
	c.Follow(Reading{Now: hour})
	*elapsed += 3 * time.Second
	c.Follow(Reading{Now: hour + second})
	*elapsed += 20 * time.Second
	expect(t, c, hour+23*second)
}

func TestAgreementAndOpening(t *testing.T) {
	for name, tc := range map[string]struct {
		samples []Sample
		agreed  bool
		opening int64
	}{
		"all close":             {[]Sample{{Wall: 3}, {Wall: 1}, {Wall: 2}}, true, 2},
		"one far ahead":         {[]Sample{{Wall: hour}, {Wall: 1}, {Wall: 2}}, true, 1},
		"one far behind":        {[]Sample{{Wall: -hour}, {Wall: 1}, {Wall: 2}}, true, 1},
		"no two agree":          {[]Sample{{Wall: hour}, {Wall: -hour}, {Wall: 0}}, false, -hour},
		"a quorum differs":      {[]Sample{{Wall: Tolerance + 1}, {Wall: 0}}, false, 0},
		"one is before the log": {[]Sample{{Wall: -3 * hour}, {Wall: 0}}, false, 0},
		"all are before it":     {[]Sample{{Wall: -3 * hour}, {Wall: -4 * hour}}, false, -2 * hour},
		"time is carried":       {[]Sample{{Wall: 0}, {Wall: 0, Cluster: hour, Set: true}}, true, hour},
	} {
		_, agreed := Agreed(tc.samples, 2)
		opening, guessed := Opening(tc.samples, 2, -2*hour)
		if agreed != tc.agreed || opening != tc.opening || guessed == agreed {
			t.Errorf("%s: agreed %v, opening at %d, guessed %v", name, agreed, opening, guessed)
		}
	}
}

func TestOffsetIgnoresWhatTheRoundTripExplains(t *testing.T) {
	for remote, want := range map[int64]int64{90: -10, 100: 0, 150: 0, 230: 30} {
		if got := Offset(remote, 100, 200); got != want {
			t.Errorf("a reading of %d is off by %d, want %d", remote, got, want)
		}
	}
}
