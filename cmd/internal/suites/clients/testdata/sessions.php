<?php
require 'example.php';
ini_set('redis.session.locking_enabled', '1');

function expect($got, $want) {
    if ($got !== $want) {
        throw new Exception('got ' . json_encode($got) . ', want ' . json_encode($want));
    }
}

function step(Redis $redis, int $n) {
    expect($redis->multi()->hSet("cart:$n", 'items', $n)->hIncrBy("cart:$n", 'items', 2)->exec(), [1, $n + 2]);
    expect($redis->eval('return redis.call("HGET", KEYS[1], "items")', ["cart:$n"], 1), (string) ($n + 2));

    session_id("visitor$n");
    expect(session_start(), true);
    $_SESSION['user'] = $n;
    expect($redis->exists("PHPREDIS_SESSION:visitor{$n}_LOCK"), 1);
    session_write_close();
    expect($redis->exists("PHPREDIS_SESSION:visitor{$n}_LOCK"), 0);
    $_SESSION = [];
    session_start(['read_and_close' => true]);
    expect($_SESSION, ['user' => $n]);
    $redis->rPush('done', $n);
}

// The loop that work_test.go describes. It does not echo, which would count as
// the start of a page, after which no session can begin.
for ($n = 0; ; $n++) {
    try {
        if (!$redis->isConnected()) {
            require 'example.php';
        }
        step($redis, $n);
        fwrite(STDOUT, "ok $n\n");
    } catch (Exception $error) {
        fwrite(STDOUT, "failed $n: " . get_class($error) . " {$error->getMessage()}\n");
        usleep(50000);
    }
    if (file_exists('pause')) {
        fwrite(STDOUT, "paused\n");
    }
    while (file_exists('pause')) {
        usleep(10000);
    }
}
